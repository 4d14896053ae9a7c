module: "example.com/module-name"
language: version: "v0.17.0"

module: "example.com/shop"
language: version: "v0.12.0"

module: "berth.dev/examples/someapp"
language: version: "v0.17.0"

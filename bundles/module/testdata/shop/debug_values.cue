@if(debug)

package main

values: image: {repository: "registry.example/shop", tag: "debug"}

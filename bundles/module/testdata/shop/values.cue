@if(!debug)

package main

values: {
	image: {repository: "registry.example/shop", tag: "1.0"}
	ports: [{name: "http", number: 80}, {name: "admin", number: 81}]
}

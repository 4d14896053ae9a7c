package main

// #Config is what users may set. A star marks the default.
#Config: {
	image:    *"nginxinc/nginx-unprivileged:1.27-alpine" | string & !=""
	replicas: *1 | int & >=0
	port:     *8080 | int & >0 & <65536
	env: [string]: string
	resources: {
		requests: {cpu: *"10m" | string, memory: *"32Mi" | string}
		limits?: {cpu?: string, memory?: string}
	}
}

image: nginx:1.27
replicas: 1
# The default is a random one.
password: ""

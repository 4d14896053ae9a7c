apiVersion: v2
name: wiki
description: A web server with a password that the chart draws at random.
version: 1.0.0

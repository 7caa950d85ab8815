apiVersion: v2
name: quiesce
description: A Kubernetes batch scheduler that comes to rest
type: application
version: 0.1.0
appVersion: 0.1.0

kind: Service
port: 80
---
kind: Deployment
port: 8080

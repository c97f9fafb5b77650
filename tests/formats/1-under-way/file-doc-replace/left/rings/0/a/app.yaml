kind: Service
port: 443
---
kind: Deployment
port: 8080

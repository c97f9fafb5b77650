kind: Service
port: 80
---
kind: Deployment
port: 80
args: [x]

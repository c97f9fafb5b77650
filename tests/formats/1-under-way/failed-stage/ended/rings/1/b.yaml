name: b
prerelease_version: 1.1.0 # now
replicas: 3
image: old.example/app:v1

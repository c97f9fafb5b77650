name: d
prerelease_version: 1.0.0 # now
replicas: 3
image: old.example/app:v1

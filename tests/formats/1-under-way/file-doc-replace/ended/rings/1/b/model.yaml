name: b
prerelease_version: 1.0.0 # now
replicas: 2
image: new.example/app:v2

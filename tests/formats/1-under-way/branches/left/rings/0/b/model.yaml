name: b
prerelease_version: 1.0.0 # now
replicas: 2
image: old.example/app:v1
features: [search]

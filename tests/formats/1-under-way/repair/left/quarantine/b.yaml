name: b
prerelease_version: 1.0.0 # now
replicas: 9
image: old.example/app:v1
by_hand: true

apiVersion: v1
kind: Namespace
metadata:
  name: batchloop
  labels:
    pod-security.kubernetes.io/enforce: restricted

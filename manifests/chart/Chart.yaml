apiVersion: v2
name: nodevip
description: Gives LoadBalancer Services the public IPs of your Nodes, with kube-vip or without
type: application
# `npm run manifests` copies both from package.json.
version: 0.2.0
appVersion: 0.2.0
# ValidatingAdmissionPolicy and matchConditions are stable from 1.30. The -0 admits versions such as 1.30.3-eks-1.
kubeVersion: '>=1.30.0-0'
keywords: [kube-vip, k3s, loadbalancer, admission-webhook]

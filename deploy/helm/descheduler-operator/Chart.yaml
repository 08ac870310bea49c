apiVersion: v2
name: descheduler-operator
description: Evicts badly placed pods, only where the scheduler will place them better.
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"

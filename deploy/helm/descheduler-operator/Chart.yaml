apiVersion: v2
name: descheduler-operator
description: Evicts badly placed pods, only where the scheduler will place them better.
type: application
version: 0.3.0
appVersion: 0.3.0
kubeVersion: ">=1.30.0-0"

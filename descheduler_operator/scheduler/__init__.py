"""Our model of kube-scheduler: filters, scores and the forecast."""

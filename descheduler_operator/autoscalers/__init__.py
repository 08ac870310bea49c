"""Our model of the autoscalers that add and remove nodes, a file for each."""

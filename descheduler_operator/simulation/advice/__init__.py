"""`advise`: a survey of the cluster, and a simulation of the one policy that is advised for every cluster."""

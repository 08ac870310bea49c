"""Says what is wrong with a cluster, and finds the policy for it by simulating candidates."""

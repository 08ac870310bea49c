"""Two compressed days beside an autoscaler."""

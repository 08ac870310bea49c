"""The one notion of "better": the concerns, a file each, ranked by their objectives."""

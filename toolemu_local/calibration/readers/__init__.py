"""From a reference set's name, or the path of a user's labels, to labelled trajectories."""

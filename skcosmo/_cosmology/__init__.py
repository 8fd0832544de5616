"""From the network's output to what each probe observes. Knows only arrays."""

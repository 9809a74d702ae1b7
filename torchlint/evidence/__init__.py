"""Questions about a record that take more than one event, or more than one run, to answer."""

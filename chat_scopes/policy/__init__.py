"""Who may do what, and how much. `admission.admit` decides whether a turn may start."""

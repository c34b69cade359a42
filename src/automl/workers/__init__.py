"""Where fits run. Workers are long-lived and only compute; they never touch the study."""

"""What the user sees of a study: progress, the last screen, the leaderboard, the dashboard."""

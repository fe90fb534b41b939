"""The one collector, GAE and PPO loss."""

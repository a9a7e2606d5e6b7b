# Caseboard serves this environment at /envs/loan-underwriting. Start it with: caseboard up
spec_version: 1
name: loan-underwriting
validation:
  reward:
    range: [0, 1]
    floor_margin: 0.1
  resources:
    cpu: 1
    memory_mb: 1024
    disk_mb: 1024
    episode_timeout_s: 3600
  capabilities:
    verifier:
      kind: reward_channel
  types:
    tags: [finance, underwriting, tool-use]

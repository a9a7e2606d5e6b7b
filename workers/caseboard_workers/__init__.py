"""The arq jobs that run and grade episodes. Only this package calls models."""

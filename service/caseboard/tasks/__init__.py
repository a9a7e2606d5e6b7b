"""The task contract. Plug-ins build on the names exported here."""

from caseboard.tasks.contract import Action, Case, Grade, Item, Json, Observation, Strategy, Task, Tool

__all__ = ["Action", "Case", "Grade", "Item", "Json", "Observation", "Strategy", "Task", "Tool"]

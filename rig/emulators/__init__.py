"""The one physics, behind each firmware's wire protocol."""

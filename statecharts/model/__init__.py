"""The values that a log stores: records, effects and views."""

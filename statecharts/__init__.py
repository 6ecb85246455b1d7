"""The pure core: records, the fleet they fold into, and the charts and policies that decide."""

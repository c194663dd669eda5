"""Whatever turns a request into a reply. Engines know no role."""

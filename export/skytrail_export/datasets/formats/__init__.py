"""One reader for each format of labels. Each gives entries, and leaves vetting them to `Reading`."""

const annotations = { readOnlyHint: true };

export default {
  echo: { annotations, execute: (args) => args },
  residentBytes: { annotations, execute: () => process.memoryUsage.rss() },
};

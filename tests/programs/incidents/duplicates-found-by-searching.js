// A search of the whole list for each new entry.
function dropDuplicates() {
  const kept = Array.from({ length: 200000 }, (_, index) => index + 0.5);
  for (const end = Date.now() + 300; Date.now() < end; ) if (!kept.includes(-kept.length)) kept.push(kept.length + 0.5);
}

setTimeout(dropDuplicates, Number(process.env.START_MS ?? 300));

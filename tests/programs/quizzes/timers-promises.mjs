// Node's promise for a timer is followed from the timer to the await.
// steps: main script / resolve 'rested' / main script resumes / exit
import { setTimeout as sleep } from 'node:timers/promises';
await sleep(5, 'rested');

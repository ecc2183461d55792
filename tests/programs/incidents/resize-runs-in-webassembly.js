// The computing is done in WebAssembly: one exported function, which counts its argument down.
const code = Buffer.from('0061736d0100000001050160017f0003020100070501016600000a10010e000340200041016b22000d000b0b', 'hex');
const { f: countDown } = new WebAssembly.Instance(new WebAssembly.Module(code)).exports;

function resizeImage() {
  for (const end = Date.now() + 300; Date.now() < end; ) countDown(1e7);
}

setTimeout(resizeImage, Number(process.env.START_MS ?? 300));

// Carries out the kit's requests on real audio contexts, in order, and tells it what happens.
//
// A text message is JSON. A binary one is a context's number (uint32) and then float32 samples:
// frames to play on the way in, frames that were played on the way out.

const socket = new WebSocket(new URL("socket", location.href.replace("http", "ws")));
socket.binaryType = "arraybuffer";

const tell = (news) => socket.send(JSON.stringify(news));
const fail = (error) => tell({ error: String(error) });
const next = (target, type) => new Promise((resolve) => target.addEventListener(type, resolve, { once: true }));

// This only says whether there is anything to wait for. A context that the browser does not allow to
// start gives no sign of it: the promise of its resume stays pending.
const mayStart = () => navigator.userActivation.hasBeenActive;

class Output {
  async open({ number, sampleRate, channels }) {
    const context = (this.context = new AudioContext({ sampleRate }));
    context.onstatechange = () => tell({ number, state: context.state });
    if (mayStart() && context.state !== "running") await next(context, "statechange");
    await context.audioWorklet.addModule("worklet.js");
    this.player = new AudioWorkletNode(context, "player", { numberOfInputs: 0, outputChannelCount: [channels] });
    this.player.onprocessorerror = (event) => fail(event.message);
    this.player.port.onmessage = ({ data: { samples, flushed } }) => {
      const message = new Float32Array(1 + samples.length);
      new DataView(message.buffer).setUint32(0, number, true);
      message.set(samples, 1);
      socket.send(message);
      if (flushed) this.flushed();
    };
    this.player.connect(new GainNode(context, { gain: 0 })).connect(context.destination); // the noise is loud
  }

  async resume() {
    const resumed = this.context.resume();
    if (mayStart()) await resumed;
    else resumed.catch(() => {}); // rejected when the context is closed
  }

  async suspend() {
    await this.context.suspend();
    await new Promise((resolve) => {
      this.flushed = resolve;
      this.player.port.postMessage("flush");
    });
  }

  async close() {
    await this.suspend(); // a closed context's worklet could not report its last frames
    await this.context.close();
  }
}

const outputs = [];

async function obey(message) {
  if (typeof message !== "string") {
    const number = new DataView(message).getUint32(0, true);
    outputs[number].player.port.postMessage(new Float32Array(message, 4), [message]);
    return;
  }
  const request = JSON.parse(message);
  const output = (outputs[request.number] ??= new Output());
  await output[request.action](request);
  tell({ number: request.number, state: output.context.state, answer: true });
}

let backlog = Promise.resolve();
socket.onmessage = ({ data }) => (backlog = backlog.then(() => obey(data)).catch(fail));

socket.onopen = () => {
  const tellVisibility = () => tell({ hidden: document.hidden });
  document.onvisibilitychange = tellVisibility;
  document.querySelector("button").onclick = (event) => tell({ clicked: event.isTrusted });
  tellVisibility();
};

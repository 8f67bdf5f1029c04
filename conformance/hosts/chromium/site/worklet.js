// Plays a queue of interleaved blocks, and sends back the frames that it put out, without padding.

const REPORTS_PER_SECOND = 100;

class Player extends AudioWorkletProcessor {
  blocks = [];
  position = 0; // in the first block, in samples
  played = [];
  reportedAt = 0;

  constructor() {
    super();
    this.port.onmessage = ({ data }) => (data === "flush" ? this.report(true) : this.blocks.push(data));
  }

  report(flushed) {
    const samples = Float32Array.from(this.played);
    this.port.postMessage({ samples, flushed }, [samples.buffer]);
    this.played = [];
    this.reportedAt = currentTime;
  }

  process(_, [channels]) {
    for (let frame = 0; frame < channels[0].length && this.blocks.length; frame++) {
      for (const channel of channels) {
        channel[frame] = this.blocks[0][this.position++];
        this.played.push(channel[frame]);
      }
      if (this.position === this.blocks[0].length) {
        this.blocks.shift();
        this.position = 0;
      }
    }
    // Also when there was nothing to play, which tells the kit that the browser is alive.
    if (currentTime - this.reportedAt >= 1 / REPORTS_PER_SECOND) this.report(false);
    return true;
  }
}

registerProcessor("player", Player);

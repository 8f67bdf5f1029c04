using System.Runtime.InteropServices;

namespace Gallery;

/// <summary>Plays through PulseAudio's blocking API.</summary>
public unsafe class PulseSink(float gain = 1) : OwnThread
{
    private const string Library = "libpulse-simple.so.0";
    private const uint Playback = 1, Float32 = 5, Default = uint.MaxValue;
    private nint _stream;

    [DllImport(Library)]
    private static extern nint pa_simple_new(
        string server, string name, uint direction, string device, string stream, uint[] format, nint map,
        uint[] buffering, out int error);

    [DllImport(Library)]
    private static extern int pa_simple_write(nint stream, float* samples, nint bytes, int* error);

    [DllImport(Library)]
    private static extern void pa_simple_free(nint stream);

    public override int LatencyFrames => 4 * Target;

    protected override void Begin()
    {
        uint[] format = [Float32, 48_000, 2], buffering = [Default, (uint)Target * 8, Default, Default, Default];
        _stream = pa_simple_new(null, "sink", Playback, null, "output", format, 0, buffering, out var error);
        if (_stream == 0) throw new IOException($"PulseAudio refused the stream, with error {error}.");
        base.Begin();
    }

    protected override void Run()
    {
        while (!Disposed)
        {
            Render(Block);
            for (var i = 0; i < Block.Length; i++) Block[i] *= gain;
            fixed (float* samples = Block) pa_simple_write(_stream, samples, Block.Length * sizeof(float), null);
        }
    }

    public override void Dispose()
    {
        base.Dispose();
        if (_stream != 0) pa_simple_free(_stream);
        _stream = 0;
    }
}

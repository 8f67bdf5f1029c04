using MicroEngine.Platform;

namespace Examples;

/// <summary>Tops the device's queue up in every Pump. The target must outlast a game frame.</summary>
public sealed class PumpSink : IAudioSink
{
    private readonly ClockedDevice _device;
    private readonly float[] _block;
    private readonly int _blockFrames, _targetFrames;
    private AudioRender? _render;
    private bool _disposed;

    public PumpSink(int sampleRate = 48_000, int channels = 2, int blockFrames = 256, int targetFrames = 2048)
    {
        Format = new AudioFormat(sampleRate, channels);
        _device = new ClockedDevice(Format);
        _block = new float[blockFrames * channels];
        (_blockFrames, _targetFrames) = (blockFrames, targetFrames);
    }

    public AudioFormat Format { get; }
    public int LatencyFrames => _targetFrames + _blockFrames;
    public AudioSinkSchedule Schedule => AudioSinkSchedule.HostPump;

    public void Start(AudioRender render)
    {
        ObjectDisposedException.ThrowIf(_disposed, this);
        if (_render is not null) throw new InvalidOperationException("The sink has already started.");
        _render = render;
        Pump();
    }

    public void Pump()
    {
        if (_render is null || _disposed) return;
        // Counted once, so that a mixer slower than real time cannot keep the host in here.
        for (var missing = _targetFrames - _device.QueuedFrames; missing > 0; missing -= _blockFrames)
        {
            _render(_block);
            _device.Write(_block);
        }
    }

    public void Dispose() => _disposed = true;
}

using MicroEngine.Platform;

namespace Examples;

/// <summary>Keeps the device's queue at its target, on a thread of its own.</summary>
public sealed class ThreadSink : IAudioSink
{
    private readonly ClockedDevice _device;
    private readonly float[] _block;
    private readonly int _targetFrames;
    private Thread? _thread;
    private volatile bool _disposed;
    private volatile Exception? _error;

    public ThreadSink(int sampleRate = 48_000, int channels = 2, int blockFrames = 256, int targetFrames = 768)
    {
        Format = new AudioFormat(sampleRate, channels);
        LatencyFrames = targetFrames + blockFrames;
        _device = new ClockedDevice(Format);
        _block = new float[blockFrames * channels]; // rule 3: allocated once
        _targetFrames = targetFrames;
    }

    public AudioFormat Format { get; }
    public int LatencyFrames { get; }
    public AudioSinkSchedule Schedule => AudioSinkSchedule.SinkThread;

    public void Start(AudioRender render)
    {
        ObjectDisposedException.ThrowIf(_disposed, this);
        if (_thread is not null) throw new InvalidOperationException("The sink has already started.");
        _thread = new Thread(() => Run(render)) { Name = "audio", IsBackground = true };
        _thread.Start();
    }

    private void Run(AudioRender render)
    {
        try
        {
            while (!_disposed)
            {
                if (_device.QueuedFrames > _targetFrames)
                {
                    Thread.Sleep(2);
                    continue;
                }
                render(_block);
                _device.Write(_block);
            }
        }
        catch (Exception error)
        {
            _error = error;
        }
    }

    public void Pump()
    {
        // Rules 2 and 4: no lock and no work.
        if (_error is { } error) throw new InvalidOperationException("Rendering has stopped.", error);
    }

    public void Dispose()
    {
        _disposed = true;
        _thread?.Join(); // rule 5: no time-out
    }
}

// Sound sinks to derive from. In this folder, a line that a report must name ends in "// at fault".
namespace Gallery;

public abstract class Sink : IAudioSink
{
    protected const int Frames = 256;
    protected readonly ClockedDevice Device = new(new(48_000, 2));
    protected readonly float[] Block = new float[2 * Frames];
    protected AudioRender Render;
    protected volatile bool Disposed;

    protected virtual int Target => 2048;
    protected bool HasRoom => Device.QueuedFrames < Target;

    public AudioFormat Format => new(48_000, 2);
    public virtual int LatencyFrames => Target + Frames;
    public abstract AudioSinkSchedule Schedule { get; }

    public void Start(AudioRender render)
    {
        if (Disposed || Render is not null) return;
        Render = render;
        Begin();
    }

    protected abstract void Begin();

    protected virtual void Fill()
    {
        Render(Block);
        Device.Write(Block);
    }

    public virtual void Pump() { }

    public virtual void Dispose() => Disposed = true;
}

/// <summary>It catches nothing, so an exception out of render would end the process.</summary>
public class OwnThread : Sink
{
    protected Thread Thread;

    public override AudioSinkSchedule Schedule => AudioSinkSchedule.SinkThread;

    protected override void Begin() => (Thread = new Thread(Run) { Name = "audio" }).Start();

    protected virtual void Run()
    {
        while (!Disposed)
        {
            if (HasRoom) Fill();
            else Thread.Sleep(2);
        }
    }

    public override void Dispose()
    {
        Disposed = true;
        Thread?.Join();
    }
}

public class HostPump : Sink
{
    public override AudioSinkSchedule Schedule => AudioSinkSchedule.HostPump;

    protected override void Begin() => Pump();

    public override void Pump()
    {
        if (Render is null || Disposed) return;
        for (var missing = Target - Device.QueuedFrames; missing > 0; missing -= Frames) Fill();
    }
}

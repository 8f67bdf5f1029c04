// Near misses, which must pass.
using System.IO.Pipes;

namespace Gallery;

public class RetriedJoin : OwnThread
{
    public override void Dispose()
    {
        Disposed = true;
        while (Thread?.Join(50) == false) { }
    }
}

/// <summary>Takes a lock in Pump, and makes garbage there, neither of which concerns rendering.</summary>
public class PrivateLock : OwnThread
{
    private readonly object _gate = new();
    public object Garbage;

    public override void Pump()
    {
        lock (_gate) Garbage = new byte[64];
    }
}

/// <summary>Another thread allocates, collects and touches files, and the samples go down a pipe.</summary>
public class NoisyNeighbour : HostPump
{
    private readonly AnonymousPipeServerStream _pipe = new(PipeDirection.Out);
    private Thread _neighbour;

    protected override void Begin()
    {
        (_neighbour = new Thread(() =>
        {
            while (!Disposed)
            {
                try { File.ReadAllBytes("/no/such/file"); } catch (DirectoryNotFoundException) { }
                GC.Collect();
                Thread.Sleep(10);
            }
        })).Start();
        base.Begin();
    }

    protected override void Fill()
    {
        base.Fill();
        _pipe.WriteByte(0);
    }

    public override void Dispose()
    {
        Disposed = true;
        _neighbour?.Join();
    }
}

/// <summary>Shares a brief lock with its device's thread, as a HostPump sink may.</summary>
public class LockedQueue : HostPump
{
    private readonly object _queue = new();
    private Thread _device;

    protected override void Begin()
    {
        (_device = new Thread(() =>
        {
            for (; !Disposed; Thread.Sleep(1))
                lock (_queue) Thread.SpinWait(200);
        })).Start();
        base.Begin();
    }

    public override void Pump()
    {
        lock (_queue) { }
        base.Pump();
    }

    public override void Dispose()
    {
        Disposed = true;
        _device?.Join();
    }
}

/// <summary>Its queue outlasts the warm-up, and an event sets itself up in its first wait.</summary>
public class WaitsLate : OwnThread
{
    private readonly ManualResetEventSlim _never = new(false, 0);

    protected override int Target => 8192;

    protected override void Run()
    {
        // The first wait comes after 20 blocks, even if a busy machine keeps the queue from filling.
        for (var turn = 0; !Disposed; turn++)
        {
            if (HasRoom && turn != 20) Fill();
            else _never.Wait(5);
        }
    }
}

/// <summary>Code with a string in it, which is first compiled after the late block.</summary>
public class CountsUnderruns : OwnThread
{
    private int _blocks;

    protected override void Fill()
    {
        Render(Block);
        if (++_blocks > 20 && Device.QueuedFrames == 0) Underruns.Note();
        Device.Write(Block);
    }
}

public static class Underruns
{
    public static string Latest;

    public static void Note() => Latest = "The device ran dry.";
}

/// <summary>It would not survive an exception of another type, and need not.</summary>
public class CatchesOnlyCancellation : OwnThread
{
    private readonly ManualResetEventSlim _ended = new();

    protected override void Run()
    {
        try { base.Run(); } catch (OperationCanceledException) { }
        _ended.Set();
    }

    public override void Dispose()
    {
        Disposed = true;
        if (Thread is not null) _ended.Wait();
    }
}

public class OnATimer : OwnThread
{
    private readonly object _renderers = new();
    private Timer _timer;

    protected override void Begin() => _timer = new Timer(Tick, null, 0, 5);

    private void Tick(object _)
    {
        if (!Monitor.TryEnter(_renderers)) return;
        try
        {
            while (!Disposed && HasRoom) Fill();
        }
        finally
        {
            Monitor.Exit(_renderers);
        }
    }

    public override void Dispose()
    {
        lock (_renderers) Disposed = true;
        _timer?.Dispose();
    }
}

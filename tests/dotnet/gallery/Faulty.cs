using System.Runtime.InteropServices;

namespace Gallery;

// Rule 1

public class TwoThreads : OwnThread
{
    private Thread _second;

    protected override void Begin()
    {
        base.Begin();
        (_second = new Thread(Run)).Start();
    }

    protected override void Fill()
    {
        Render(Block); // at fault
        Device.Write(Block);
    }

    public override void Dispose()
    {
        base.Dispose();
        _second?.Join();
    }
}

// Rule 2

public class SharedLock : OwnThread
{
    private readonly object _gate = new();

    protected override void Fill()
    {
        lock (_gate) base.Fill();
    }

    public override void Pump()
    {
        lock (_gate) { } // at fault
    }
}

public class SharedSemaphore : OwnThread
{
    private readonly SemaphoreSlim _gate = new(1, 1);

    protected override void Fill()
    {
        _gate.Wait();
        base.Fill();
        _gate.Release();
    }

    public override void Pump()
    {
        _gate.Wait(); // at fault
        _gate.Release();
    }
}

public class LockNeverHeldAcrossRender : OwnThread
{
    private readonly object _gate = new();
    private long _blocks, _seen;

    protected override void Fill()
    {
        base.Fill();
        lock (_gate) _blocks++;
    }

    public override void Pump() { lock (_gate) _seen = _blocks; } // at fault
}

// Rule 3

public class ArrayPerBlock : OwnThread
{
    protected override void Fill()
    {
        var block = new float[Block.Length];
        Render(block); // at fault
        Device.Write(block);
    }
}

public class BoxInPump : HostPump
{
    public object Level;

    public override void Pump() { base.Pump(); Level = Block[0]; } // at fault
}

public class AllocatesOnceAfterALateBlock : OwnThread
{
    private int _blocks;
    public object Note;

    protected override void Fill()
    {
        Render(Block); // at fault
        if (++_blocks > 20 && Device.QueuedFrames == 0) Note ??= new object();
        Device.Write(Block);
    }
}

public class ArrayPerTick : OnATimer
{
    protected override void Fill() { Render(new float[Block.Length]); Device.Write(Block); } // at fault
}

public unsafe class NativeBufferPerBlock : OwnThread
{
    protected override void Fill()
    {
        var memory = NativeMemory.Alloc(2 * Frames, sizeof(float)); // at fault
        Render(new Span<float>(memory, 2 * Frames));
        Device.Write(Block);
        NativeMemory.Free(memory);
    }
}

public class WritesAnOpenFile(string path) : OwnThread
{
    private readonly FileStream _file = new(path, FileMode.Create, FileAccess.Write, FileShare.ReadWrite, 0);

    protected override void Fill()
    {
        base.Fill();
        _file.WriteByte(0); // at fault
    }
}

public class LooksForAFile : HostPump
{
    protected override void Fill()
    {
        if (!File.Exists("/no/such/mute")) base.Fill(); // at fault
    }
}

public class Prints : OwnThread
{
    protected override void Fill()
    {
        base.Fill();
        Console.Write('.'); // at fault
    }
}

// Rule 4

public class SleepsInPump : OwnThread
{
    public override void Pump() => Thread.Sleep(1); // at fault
}

public class SleepsNowAndThen : OwnThread
{
    private int _pumps;

    public override void Pump() { if (++_pumps % 20 == 0) Thread.Sleep(10); } // at fault
}

public class SleepsLongNowAndThen : OwnThread
{
    private int _pumps;

    public override void Pump() { if (++_pumps % 20 == 0) Thread.Sleep(100); } // at fault
}

public class WaitsForTheDevice : HostPump
{
    private readonly AutoResetEvent _room = new(false);

    public override void Pump()
    {
        while (!HasRoom) _room.WaitOne(1); // at fault
        base.Pump();
    }
}

public class SpinsForTheDevice : HostPump
{
    public override void Pump() { while (!HasRoom) Thread.SpinWait(10); base.Pump(); } // at fault
}

public class BlocksInNativeCode : OwnThread
{
    [DllImport("libc")]
    private static extern int usleep(int microseconds);

    public override void Pump() => usleep(4000); // at fault
}

public class WorksInPump : OwnThread
{
    public double Sum;

    public override void Pump() { for (var i = 0; i < 1_000_000; i++) Sum += Math.Sqrt(i); } // at fault
}

// Rule 5

public class NoJoin : OwnThread
{
    public override void Dispose() => Disposed = true; // at fault
}

public class TimedJoin(int milliseconds = 500) : OwnThread
{
    public override void Dispose() { Disposed = true; Thread?.Join(milliseconds); } // at fault
}

public class SleepsInsteadOfJoining : OwnThread
{
    public override void Dispose() { Disposed = true; Thread.Sleep(200); } // at fault
}

public class DisposeHangs : OwnThread
{
    public override void Dispose()
    {
        Thread?.Join(); // at fault
        Disposed = true;
    }
}

// Determinism

public class UnderReportsLatency : OwnThread
{
    protected override int Target => 4800;

    public override int LatencyFrames => 512; // at fault
}

// Interface

/// <summary>After its first block, since the first run need not last for a second one.</summary>
public class ThrowsOnItsThread : OwnThread
{
    protected override void Fill()
    {
        base.Fill();
        throw new InvalidOperationException("The device is gone."); // at fault
    }
}

public class ThrowsInATask : OwnThread
{
    private Task _task;

    protected override void Begin()
    {
        _task = Task.Run(() => throw new InvalidOperationException("The device is gone.")); // at fault
        ((IAsyncResult)_task).AsyncWaitHandle.WaitOne();
        base.Begin();
    }
}

public class ThrowsInPump : OwnThread
{
    private readonly int[] _missing = null;

    public override void Pump()
    {
        while (Device.QueuedFrames == 0) Thread.Yield();
        _missing[0]++; // at fault
    }
}

public class PartialFrame : OwnThread
{
    protected override void Fill()
    {
        Render(Block.AsSpan(1)); // at fault
        Device.Write(Block);
    }
}

public class RestartsAfterAnError : OwnThread
{
    protected override void Run()
    {
        try
        {
            base.Run();
        }
        catch (Exception)
        {
            new Thread(Recover) { IsBackground = true }.Start();
        }
    }

    /// <summary>It goes on, so that it outlives a Dispose that comes late.</summary>
    private void Recover()
    {
        while (true)
        {
            Thread.Sleep(200);
            Render(Block); // at fault
        }
    }
}

using System.Collections.Concurrent;
using System.Diagnostics;
using System.Threading.Channels;
using System.Threading.Tasks.Dataflow;
using NLog.Targets;
using NLog.Targets.Wrappers;
using OpenTelemetry;
using Quartz;
using Quartz.Simpl;
using Quartz.Spi;
using Serilog;
using Serilog.Events;
using Serilog.Sinks.PeriodicBatching;

namespace Libraries;

sealed class BlockingFull : Case
{
    readonly BlockingCollection<Item> _queue = new(1800);

    public override void Handle(int request) => _queue.TryAdd(new Item());
}

sealed class ChannelFull : Case
{
    readonly Channel<Item> _queue = Channel.CreateBounded<Item>(1800);

    public override void Handle(int request) => _queue.Writer.TryWrite(new Item());
}

sealed class SingleReaderBacklog : Case
{
    readonly Channel<Item> _queue = Channel.CreateUnbounded<Item>(new() { SingleReader = true });

    public override void Handle(int request) => _queue.Writer.TryWrite(new Item());
}

sealed class BlockBacklog : Case
{
    readonly ActionBlock<Item> _block = new(_ => Task.Delay(Timeout.Infinite));

    public override void Handle(int request) => _block.Post(new Item());
}

sealed class SingleProducerBacklog : Case
{
    readonly ActionBlock<Item> _block =
        new(_ => Thread.Sleep(Timeout.Infinite), new() { SingleProducerConstrained = true });

    public override void Handle(int request) => _block.Post(new Item());
}

sealed class BlockFull : Case
{
    readonly ActionBlock<Item> _block = new(_ => Task.Delay(Timeout.Infinite), new() { BoundedCapacity = 1800 });

    public override void Handle(int request) => _block.Post(new Item());
}

sealed class BatchingBacklog : Case
{
    sealed class Collector : IBatchedLogEventSink
    {
        public Task EmitBatchAsync(IEnumerable<LogEvent> batch) => Task.Delay(Timeout.Infinite);

        public Task OnEmptyBatchAsync() => Task.CompletedTask;
    }

    readonly Serilog.ILogger _log = new LoggerConfiguration()
        .WriteTo.Sink(new PeriodicBatchingSink(new Collector(), new() { QueueLimit = null, BatchSizeLimit = 1 }))
        .CreateLogger();

    public override void Handle(int request) => _log.Information("{Text}", new string('x', 400));
}

abstract class NLogCase : Case
{
    readonly NLog.Logger _log;

    protected NLogCase(Target target) =>
        _log = NLog.SetupBuilderExtensions.LoadConfiguration(new NLog.LogFactory().Setup(),
            builder => builder.Configuration.AddRuleForAllLevels(target)).LogFactory.GetLogger("log");

    public override void Handle(int request) => _log.Info(new string('x', 500));
}

sealed class MemoryTargetFull() : NLogCase(new MemoryTarget("memory") { MaxLogsCount = 1800 });

sealed class StuckTarget : Target
{
    protected override void Write(NLog.LogEventInfo logEvent) => Thread.Sleep(Timeout.Infinite);

    public static AsyncTargetWrapper Behind(int limit, AsyncTargetWrapperOverflowAction action) =>
        new(new StuckTarget(), limit, action) { Name = "async", BatchSize = 1 };
}

sealed class AsyncTargetBacklog() : NLogCase(StuckTarget.Behind(100, AsyncTargetWrapperOverflowAction.Grow));

sealed class AsyncTargetFull() : NLogCase(StuckTarget.Behind(1800, AsyncTargetWrapperOverflowAction.Discard));

sealed class SpansFull : Case
{
    sealed class Stuck : BaseExporter<Activity>
    {
        public override ExportResult Export(in Batch<Activity> batch)
        {
            Thread.Sleep(Timeout.Infinite);
            return ExportResult.Success;
        }
    }

    readonly BatchActivityExportProcessor _spans = new(new Stuck(), maxQueueSize: 1800);

    public override void Handle(int request) =>
        _spans.OnEnd(new Activity("order") { ActivityTraceFlags = ActivityTraceFlags.Recorded }.SetTag("item", new Item()));
}

sealed class JobsWithTriggers : Case
{
    sealed class Reminder : IJob
    {
        public Task Execute(IJobExecutionContext context) => Task.CompletedTask;
    }

    readonly RAMJobStore _store = new();

    public override int Requests => 1200;

    public override void Handle(int request)
    {
        var job = JobBuilder.Create<Reminder>().StoreDurably().UsingJobData(new JobDataMap { ["item"] = new Item() }).Build();
        var trigger = (IOperableTrigger)TriggerBuilder.Create().ForJob(job).StartAt(DateTimeOffset.Now.AddDays(1)).Build();
        trigger.ComputeFirstFireTimeUtc(null);
        _store.StoreJobAndTrigger(job, trigger).Wait();
    }
}

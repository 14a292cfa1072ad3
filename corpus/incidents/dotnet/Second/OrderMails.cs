using Quartz;
using Quartz.Impl;

namespace Service.Mail;

// Leak: each mail is a durable Quartz job, which stays in the RAMJobStore after its only trigger
// has fired. Fix: drop StoreDurably in MailScheduler.SendAsync.
[Scenario("order-mails")]
sealed class OrderMails : Scenario
{
    public override void Configure(WebApplicationBuilder builder)
    {
        var scheduler = new StdSchedulerFactory().GetScheduler().GetAwaiter().GetResult();
        scheduler.Start().GetAwaiter().GetResult();
        builder.Services.AddSingleton(scheduler).AddSingleton<MailScheduler>();
    }

    public override void Map(WebApplication app) => app.MapGet("/confirm/{id}",
        (int id, MailScheduler mails) => mails.SendAsync(id, Text.Of(id, 4000)));

    public override async Task Drive(Client client)
    {
        var expected = SendMailJob.Sent + 2500;
        await client.Get("/confirm", 2500);
        await Until(() => SendMailJob.Sent >= expected);
    }
}

sealed class MailScheduler(IScheduler scheduler)
{
    readonly IScheduler _scheduler = scheduler;

    public Task SendAsync(int order, string body)
    {
        var job = JobBuilder.Create<SendMailJob>().WithIdentity($"order-{order}", "mails")
            .UsingJobData("body", body).StoreDurably().Build();
        return _scheduler.ScheduleJob(job, TriggerBuilder.Create().StartNow().Build());
    }
}

public sealed class SendMailJob : IJob
{
    static int s_sent;

    public static int Sent => s_sent;

    public Task Execute(IJobExecutionContext context)
    {
        Interlocked.Increment(ref s_sent);
        return Task.CompletedTask;
    }
}

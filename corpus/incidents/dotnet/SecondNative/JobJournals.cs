using System.Collections.Concurrent;

namespace Service.Jobs;

// Native: each job has a journal file that stays open after the job ends.
// Fix: dispose and remove the entry of JournalSet._files when a job ends.
[Scenario("job-journals")]
sealed class JobJournals : Scenario
{
    public override void Map(WebApplication app)
    {
        var journals = new JournalSet();
        app.MapGet("/job/{id}", (int id) => journals.Append(id, "finished\n"u8));
    }

    public override Task Drive(Client client) => client.Get("/job", 3500);
}

sealed class JournalSet
{
    readonly ConcurrentDictionary<int, FileStream> _files = new();

    public void Append(int job, ReadOnlySpan<byte> line) => _files.GetOrAdd(job, Open).Write(line);

    static FileStream Open(int job) =>
        new($"job-{job}.journal", FileMode.Append, FileAccess.Write, FileShare.Read, bufferSize: 0);
}

namespace Leaks;

sealed class Reply : Heavy;
sealed class Letter : Heavy;
sealed class Upload : Heavy;

sealed class Notice : Heavy
{
    public void Send(Task _) => Use();
}

static class Tasks
{
    static readonly TaskCompletionSource Ready = new(), Started = new();
    static readonly Dictionary<int, TaskCompletionSource> Pending = [];
    static readonly SemaphoreSlim Gate = new(0);

    static async Task<int> Handle(Task ready)
    {
        var reply = new Reply();
        await ready;
        return reply.Use();
    }

    static async Task<int> Call(Task answered)
    {
        var letter = new Letter();
        await answered;
        return letter.Use();
    }

    static async Task<int> Store()
    {
        var upload = new Upload();
        await Gate.WaitAsync();
        return upload.Use();
    }

    static Task[] Start(Func<int, Task> call) => [.. Enumerable.Range(0, Plant.Count).Select(call)];

    /// <summary>The type of such a call's task is named after its state machine.</summary>
    static Expected Waiting(string method, string owner) =>
        new("stuck-tasks", $"<{method}>d__", Plant.Count, $"Leaks.Tasks.{method}()", owner);

    [Leak("one-task")]
    public static Expected AwaitOneTask(bool fix)
    {
        var calls = Start(_ => Handle(Ready.Task));
        if (fix)
        {
            Ready.SetResult();
            Task.WaitAll(calls);
        }
        return Waiting(nameof(Handle), "Leaks.Tasks.Ready");
    }

    [Leak("pending-calls")]
    public static Expected AwaitAnswers(bool fix)
    {
        Start(i => Call((Pending[i] = new()).Task));
        foreach (var source in fix ? Pending.Values.ToArray() : [])
            source.SetResult();
        return Waiting(nameof(Call), "Leaks.Tasks.Pending");
    }

    [Leak("semaphore")]
    public static Expected AwaitSemaphore(bool fix)
    {
        var calls = Start(_ => Store());
        if (fix)
        {
            Gate.Release(Plant.Count);
            Task.WaitAll(calls);
        }
        return Waiting(nameof(Store), "Leaks.Tasks.Gate");
    }

    [Leak("continuations")]
    public static Expected Continue(bool fix)
    {
        var calls = Start(_ => Started.Task.ContinueWith(new Notice().Send));
        if (fix)
        {
            Started.SetResult();
            Task.WaitAll(calls);
        }
        return new("stuck-tasks", "Leaks.Notice", Plant.Count, "Leaks.Tasks.Started");
    }
}

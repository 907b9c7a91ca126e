import { proxyActivities } from '@temporalio/workflow';
import { generateText, stepCountIs, tool } from 'ai';
import { budgetedModel, budgetedTools } from 'imprest/ai-sdk';
import { type Outcome, withBudget } from 'imprest/workflow';
import { z } from 'zod';
import type * as activities from './activities.js';

export * from 'imprest/workflows';

const { findOrder, refundOrder } = proxyActivities<typeof activities>({ startToCloseTimeout: '1 minute' });

const tools = {
  findOrder: tool({
    description: 'Look an order up.',
    inputSchema: z.object({ id: z.string() }),
    execute: ({ id }) => findOrder(id),
  }),
  refundOrder: tool({
    description: 'Refund an order.',
    inputSchema: z.object({ id: z.string(), dollars: z.number() }),
    execute: ({ id, dollars }) => refundOrder(id, dollars),
  }),
};

export async function support(question: string): Promise<Outcome> {
  return withBudget({ goal: question, budget: { spend: 0.25, writes: 1 } }, async (budget) => {
    const { text } = await generateText({
      model: budgetedModel(budget, 'support'),
      tools: budgetedTools(budget, tools, {
        findOrder: { effect: 'read' },
        refundOrder: ({ dollars }) => ({ effect: 'write', approval: dollars > 50 }),
      }),
      system: 'You help the customers of a shop.',
      prompt: question,
      stopWhen: stepCountIs(20),
    });
    return text;
  });
}

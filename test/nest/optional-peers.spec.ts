import { jest } from '@jest/globals';

const OPTIONAL_PEERS = ['@nestjs/microservices', '@nestjs/terminus', '@nestjs/testing'];

it('loads without its optional peers', async () => {
  for (const peer of OPTIONAL_PEERS) {
    jest.unstable_mockModule(peer, () => {
      throw new Error(`${peer} is not installed.`);
    });
    await expect(import(peer)).rejects.toThrow('not installed');
  }
  expect((await import('nestjs-flexiq')).FlexiqServer).toBeInstanceOf(Function);
});
